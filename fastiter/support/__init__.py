"""What every layer uses: option checks, threads, tables and optional packages."""
