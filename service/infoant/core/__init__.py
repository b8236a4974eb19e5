"""What every layer uses: settings, errors, events, SQL helpers and small utilities."""
