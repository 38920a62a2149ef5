from support.loopback import server, without_user_settings

__all__ = ["server", "without_user_settings"]
