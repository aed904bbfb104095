"""One module for each library, named in `family.PACKAGES`. Each loads without its library."""
