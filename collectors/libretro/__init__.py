"""An in-process host for libretro cores."""
