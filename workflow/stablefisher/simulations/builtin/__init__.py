"""An approximate N-body code: power spectrum, initial conditions, particle mesh, haloes."""
