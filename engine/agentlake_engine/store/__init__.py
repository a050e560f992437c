"""The store on disk: its folders, its manifest and the tables that every store has."""
