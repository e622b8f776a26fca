"""The method of Dhawalikar, Paranjape & Alam (arXiv:2506.16408), whose equations are cited."""
