# Builds the page into the server.
