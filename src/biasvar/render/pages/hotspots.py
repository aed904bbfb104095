"""The section on the rows and regions with the most bias and variance."""

from biasvar.checks.hotspots import HotRow, Hotspots, Region
from biasvar.estimate import figure
from biasvar.render.document import Row, Section, Table
from biasvar.render.wording import percent

LONGEST_CELL = 80


def hotspots_section(spots: Hotspots) -> Section | None:
    regions = {"bias": spots.bias_regions, "variance": spots.variance_regions}
    rows = {"bias": spots.bias_rows, "variance": spots.variance_rows}
    if not any((*regions.values(), *rows.values())):
        return None
    readings = [_reading(part, found[0]) for part, found in regions.items() if found]
    listed = [
        Row([str(region), part, percent(region.row_share), percent(region.part_share)], part)
        for part, found in regions.items()
        for region in found
    ]
    by_region = [Table(["Region", "Part", "Of the rows", "Of the part"], listed, 2)] * bool(listed)
    by_row = [_rows_table(part, found) for part, found in rows.items() if found]
    return Section(
        "Where it is hardest",
        " ".join(readings) or "No simple region stands out, but these rows do.",
        guide="A region with much bias needs a feature or a model that can describe it. One with "
        "much variance needs more rows. Rows are numbered from 0, as they come in the table.",
        tables=by_region or by_row,
        details=by_row if listed else (),
        page_only=True,
    )


def _reading(part: str, region: Region) -> str:
    return (
        f"{percent(region.row_share)} of the rows hold {percent(region.part_share)} of the {part}: "
        f"those where {region}."
    )


def _rows_table(part: str, rows: tuple[HotRow, ...]) -> Table:
    listed = [
        Row(
            [
                f"{row.position:,}",
                *(text[:LONGEST_CELL] for text in (row.target, row.prediction, row.best)),
                figure(row.amount),
            ],
            part,
        )
        for row in rows
    ]
    columns = ["Row", "Target", "Predicted", "Best known", part.capitalize()]
    return Table(columns, listed, words=4, caption=f"The rows with the most {part}")
