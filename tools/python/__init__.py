"""The user's own functions, LangChain tools and plug-ins."""
