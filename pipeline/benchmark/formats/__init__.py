"""One module a label format, each with `find(path) -> Path | None` and `read(found, person_class) -> Dataset`."""
