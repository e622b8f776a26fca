"""Text in and out: tables as people save them, and numbers and labels as readers want them."""
