"""The workbench: a static page, and the few routes that it reads the store through."""
