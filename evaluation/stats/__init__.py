"""From what each sequence scored to figures, intervals and verdicts, and the files that hold them."""
