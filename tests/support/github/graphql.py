"""The part of GraphQL that review threads need. Its errors come with status 200, as GitHub's do."""

from tests.support.github.routing import route

_PAGE = 2  # so that paging is tried


@route("POST", "/api/graphql")
def graphql(request):
    github, query, variables = request.github, request.body["query"], request.body["variables"]
    if "resolveReviewThread" in query:
        if github.contents != "write":
            refusal = {"type": "FORBIDDEN", "message": "Resource not accessible by integration"}
            return {"data": {"resolveReviewThread": None}, "errors": [refusal]}
        name, number, id = variables["thread"].split(":")
        github.repositories[name].pulls[int(number)].resolved.add(int(id))
        return {"data": {"resolveReviewThread": {"thread": {"isResolved": True}}}}
    pull = github.repositories["{owner}/{name}".format(**variables)].pulls[variables["number"]]
    start = int(variables["after"] or 0)
    nodes = [
        {
            "id": f"{pull.repo.name}:{pull.number}:{first['id']}",
            "isResolved": first["id"] in pull.resolved,
            "comments": {"nodes": [{"id": first["node_id"]}]},
        }
        for first in pull.threads[start : start + _PAGE]
    ]
    page = {"hasNextPage": len(pull.threads) > start + _PAGE, "endCursor": str(start + _PAGE)}
    return {"data": {"repository": {"pullRequest": {"reviewThreads": {"nodes": nodes, "pageInfo": page}}}}}
