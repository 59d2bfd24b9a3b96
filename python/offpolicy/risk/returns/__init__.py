"""Three ways to hold weighted returns behind one protocol: sorted in memory, streamed, or binned."""
