# Marks this folder as a package.
