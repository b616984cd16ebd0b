"""The routes under /api. Each is a call of `Archive`, and a change of form."""
