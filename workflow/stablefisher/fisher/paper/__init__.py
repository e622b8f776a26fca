"""The paper's method, whole: diagnostics, cuts, selection, estimate and the KL test."""
