"""Tables, migrations, the log and encrypted secrets."""
