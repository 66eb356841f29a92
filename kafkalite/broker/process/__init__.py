"""A broker as a process of a real machine: its signals, its log, its memory and its watchdog."""
