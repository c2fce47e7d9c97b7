"""Objects whose `managedFields` are nested about as deeply as the API server allows."""

import json

DEPTH = 9_990
_FIELDS = '{"f:a":' * DEPTH + "{}" + "}" * DEPTH


def create_deep(cluster, collection, body):
    """The response, which `json` cannot read."""
    entry = {"manager": "deep", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    metadata = body["metadata"] | {"managedFields": [entry | {"fieldsV1": "FIELDS"}]}
    text = json.dumps(body | {"metadata": metadata}).replace('"FIELDS"', _FIELDS)
    response = cluster.request("POST", collection, data=text, headers={"Content-Type": "application/json"})
    assert response.ok, response.text
    assert response.text.count('"f:a"') == DEPTH
    return response
