"""What a task builds its part of the report from: runs, tests for the verdict, tables and figures."""
