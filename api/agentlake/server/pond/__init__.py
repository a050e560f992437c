"""pond's tools, routes and resources, in pond's shapes."""
