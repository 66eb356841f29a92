"""What servers and commands need of the machine: settings files, PEM, child processes."""
