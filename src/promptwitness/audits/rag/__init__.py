"""`rag`: does a document store leak, across tenants or after a deletion?"""
