def require_memory(data: object, models: object) -> None:
    pass
