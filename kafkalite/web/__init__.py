"""What every HTTP server shares: Starlette routes, served by Hypercorn on trio."""
