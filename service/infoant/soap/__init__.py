"""The SOAP interface: the service's operations and WSDL, and the callback to the master."""

from infoant.soap.compat import make_spyne_importable

make_spyne_importable()
