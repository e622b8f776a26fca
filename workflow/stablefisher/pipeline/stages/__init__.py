"""What each job does: from the files of one stage to those of the next."""
