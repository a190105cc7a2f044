headers: {X-Tenant: acme}
add:
  method: PUT
  url: http://127.0.0.1:8018/notes/{{id}}
  body: {text: "{{text}}"}
delete:
  url: http://127.0.0.1:8018/notes/{{id}}
