"""The apply_patch tool: parse a patch, work out the new files, then write all or none."""
