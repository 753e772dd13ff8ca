"""How each kind of codec is trained. The folders mirror those of `models/codecs`."""
