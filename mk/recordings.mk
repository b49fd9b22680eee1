# Chunk checksums.
PACKAGES += zlib
