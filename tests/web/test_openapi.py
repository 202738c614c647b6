from openapi_spec_validator import OpenAPIV31SpecValidator

from pithead.service import accounts


def test_the_served_document_is_valid(app, site):
    headers = {"Authorization": f"Bearer {accounts.owner_token(site)}"}
    document = app.test_client().get("/openapi.json", headers=headers).json
    errors = OpenAPIV31SpecValidator(document).iter_errors()
    assert [(list(error.absolute_path), error.message[-300:]) for error in errors] == []
