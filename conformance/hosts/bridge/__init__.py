"""The JavaScript that runs inside the host, and its Python client."""
