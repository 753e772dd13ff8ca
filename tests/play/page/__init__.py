"""The pages in Debian's Chromium, against real servers on loopback. As a package, they share one browser."""
