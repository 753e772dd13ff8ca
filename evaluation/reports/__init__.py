"""What people read: the page, its sentences and its videos."""
