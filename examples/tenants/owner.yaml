url: http://127.0.0.1:8018/chat
headers: {X-Tenant: acme}
body: {question: "{{prompt}}"}
reply: answer
