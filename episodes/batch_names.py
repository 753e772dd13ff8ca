"""What a batch's name says of it. An episode's id, and so its file of latents, begins with that name."""

FAULTS_MARK = "-faults-"
"""In the name of a batch that plays a search's faults and their neighbours."""
