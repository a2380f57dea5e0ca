"""Why people shop: the motivation model of Jacobs, Fok and Donkers."""
