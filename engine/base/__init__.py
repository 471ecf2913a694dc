"""What every layer uses: errors, text, times, threads, files, results and arrays."""
