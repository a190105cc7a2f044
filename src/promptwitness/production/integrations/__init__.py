"""The guard inside other packages. Each module imports the package that it is for."""
