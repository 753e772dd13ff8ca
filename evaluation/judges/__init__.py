"""What says who does what in a video: a trained state reader, and a vision-language model."""
