"""Callback WSDLs as masters write them."""

NAMESPACE = "urn:shop:jobs"

_HEAD = f"""<?xml version="1.0" encoding="UTF-8"?>
<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="{NAMESPACE}"
  xmlns:tns="{NAMESPACE}" xmlns:xs="http://www.w3.org/2001/XMLSchema"
  xmlns:soap="http://schemas.xmlsoap.org/wsdl/soap/" xmlns:wsdl="http://schemas.xmlsoap.org/wsdl/"
  xmlns:enc="http://schemas.xmlsoap.org/soap/encoding/">"""
_ENCODED = 'use="encoded" encodingStyle="http://schemas.xmlsoap.org/soap/encoding/"'


def rpc_wsdl(parts, types="", *, operations=("jobDone",), encoded=False):
    """`parts` maps names to types."""
    message = "".join(f'<part name="{name}" type="{kind}"/>' for name, kind in parts.items())
    use = _ENCODED if encoded else 'use="literal"'
    return _wsdl("rpc", f'{use} namespace="{NAMESPACE}"', types, message, operations)


def document_wsdl(elements, types=""):
    types += f'<xs:element name="jobDone">{sequence(elements)}</xs:element>'
    message = '<part name="parameters" element="tns:jobDone"/>'
    return _wsdl("document", 'use="literal"', types, message, ["jobDone"])


def sequence(elements, name=""):
    """Each value is a type, which more attributes may follow."""
    listed = ""
    for element, description in elements.items():
        kind, _, more = description.partition(" ")
        listed += f'<xs:element name="{element}" type="{kind}" {more}/>'
    named = f' name="{name}"' if name else ""
    return f"<xs:complexType{named}><xs:sequence>{listed}</xs:sequence></xs:complexType>"


def _wsdl(style, body, types, message, operations):
    abstract = '<operation name="{0}"><input message="tns:in"/><output message="tns:out"/>'
    bound = (
        f'<operation name="{{0}}"><soap:operation soapAction="{NAMESPACE}#{{0}}"/>'
        f"<input><soap:body {body}/></input><output><soap:body {body}/></output>"
    )
    return f"""{_HEAD}
<types><xs:schema targetNamespace="{NAMESPACE}">{types}</xs:schema></types>
<message name="in">{message}</message><message name="out"/>
<portType name="Jobs">{"".join(f"{abstract.format(n)}</operation>" for n in operations)}</portType>
<binding name="JobsBinding" type="tns:Jobs">
<soap:binding style="{style}" transport="http://schemas.xmlsoap.org/soap/http"/>
{"".join(f"{bound.format(name)}</operation>" for name in operations)}</binding>
<service name="Shop"><port name="Jobs" binding="tns:JobsBinding">
<soap:address location="http://127.0.0.1:9/unused"/></port></service>
</definitions>
"""
