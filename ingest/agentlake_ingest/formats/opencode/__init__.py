"""opencode's database: ``database`` walks the tables of both generations, and ``messages`` maps their rows."""
