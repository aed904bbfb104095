"""Each finding's judgement and wording."""
