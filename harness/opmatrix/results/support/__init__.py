"""The support table: what each target does with each operator and dtype."""
