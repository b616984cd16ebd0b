"""The workstation: a REST API over `Archive`, and a page that uses nothing else."""
