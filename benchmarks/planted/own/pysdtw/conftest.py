import numpy

# numba-cuda still uses this name, which NumPy 2.5 removed.
numpy.row_stack = numpy.vstack
