"""One module for each library. `family.PACKAGES` names them, and loads each when first needed."""
