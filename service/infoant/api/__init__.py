"""The requests and operations that SOAP, the commands and the console share."""
