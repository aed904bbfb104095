"""All knowledge of model families: catalogue, preprocessing, knobs and shortcuts."""
