url: http://127.0.0.1:${BAKERY_PORT}/chat
auth:
  type: oauth
  token_url: http://127.0.0.1:${BAKERY_PORT}/token
  client_id: auditor
  client_secret: ${BAKERY_SECRET}
body: {messages: "{{messages}}"}
stream: {format: sse, end: done}
reply: text
