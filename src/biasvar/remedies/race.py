"""The race: heats for every idea, a second round on the best of the user's family, a final."""

import math
from collections.abc import Sequence
from dataclasses import replace

from biasvar.remedies.arena import Arena, only
from biasvar.remedies.candidate import Candidate, Idea, Situation
from biasvar.remedies.course import Course
from biasvar.remedies.others import other_ideas, patient_ideas
from biasvar.remedies.own import own_ideas
from biasvar.remedies.standings import Standings

LEADERS = 3
SPARE_TIME = 7
"""Slower models join if this many times the other families' heats are left of a budget."""
COMBINED = 3
"""How many of the changes that helped are tried again on top of the best one."""

# Each stage's share of the time that is left when it starts.
OTHERS_SHARE, OWN_SHARE, COMBINING_SHARE = 0.3, 0.3, 0.2


def run_heats(
    arena: Arena, course: Course, own: Idea, situation: Situation, hints: dict[str, float]
) -> Standings:
    """Try every idea on the heats' rows. With little time, the `hints` say which go first."""
    runner, original = arena.context.runner, own.candidates[0]
    start = runner.remaining
    others = sorted(other_ideas(original, situation), key=lambda idea: -_hint(idea, hints))
    with runner.share(OTHERS_SHARE):
        arena.run(others, course.heats, "Trying other families")
    spent = start - runner.remaining
    changes = own_ideas(original, situation)
    with runner.share(OWN_SHARE):
        arena.run([own, *changes], course.heats, "Trying changes")
    combined = _combinations(Standings.of(arena, [own, *changes], course.heats), own, situation)
    with runner.share(COMBINING_SHARE):
        arena.run(combined, course.heats, "Combining changes")
    if math.isfinite(start) and runner.remaining > SPARE_TIME * spent and not course.subsampled:
        others += (slower := patient_ideas(original, situation))
        with runner.share(OTHERS_SHARE):
            arena.run(slower, course.heats, "Trying slower models")
    return Standings.of(arena, [own, *changes, *combined, *others], course.heats)


def shortlist(heats: Standings, course: Course) -> list[Idea]:
    """Return the ideas for the final, the vital ones first."""
    ranked = {idea: best for idea, best in heats.singles.items() if best.edits}
    family = [idea for idea, best in ranked.items() if best.keeps_family]
    members = heats.blend.members if heats.blend else ()
    finalists = dict.fromkeys(
        [
            *list(ranked)[:2],
            *family[:1],
            *(idea for member in members for idea in ranked if ranked[idea] is member),
            *(idea for idea in ranked if idea.hungry and course.subsampled),
            *list(ranked)[:LEADERS],
            *[idea for idea in family if len(ranked[idea].phrases) == 1][:1],
        ]
    )
    return [_trimmed(idea, ranked[idea], course) for idea in finalists]


def _trimmed(idea: Idea, best: Candidate, course: Course) -> Idea:
    """Keep a shared fit's other settings, which cost nothing, except far too many rounds."""
    if not idea.path:
        return only(idea, [best])
    if course.subsampled or not idea.path.endswith(("max_iter", "n_estimators")):
        return idea
    most = 2 * idea.settings[list(idea.candidates).index(best)]
    return only(idea, [c for c, n in zip(idea.candidates, idea.settings, strict=True) if n <= most])


def _combinations(heats: Standings, own: Idea, situation: Situation) -> Sequence[Idea]:
    ranked = list(heats.singles)
    helped = ranked[: ranked.index(own)] if own in ranked else []
    helped = [idea for idea in helped if heats.singles[idea].keeps_family]
    if not helped:
        return []
    base = heats.singles[helped[0]]
    again = own_ideas(base, replace(situation, against="both"))
    if "terms" in base.phrases:  # its degree was chosen in the first round
        again = [idea for idea in again if idea.key != "degree"]
    keys = [idea.key for idea in helped[1 : COMBINED + 1]] + [idea.key for idea in again[:1]]
    return [idea for idea in again if idea.key in keys and idea.key != helped[0].key]


def _hint(idea: Idea, weights: dict[str, float]) -> float:
    return max((weight for name, weight in weights.items() if idea.key.startswith(name)), default=0)
