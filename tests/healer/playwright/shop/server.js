const http = require('http');

const sometimes = () => Math.random() < 0.55;
const pages = {
  '/cart': () => `
    <button data-testid="load">Load</button><p id="count">none</p><p id="total">none</p>
    <script>
      document.querySelector('button').onclick = async () => {
        const cart = await (await fetch('/api/cart')).json();
        count.textContent = cart.items + ' items';
        total.textContent = 'Total: ' + cart.total;
      };
    </script>`,
  '/checkout': () => `
    <button onclick="result.textContent = 'Saved'">Save order</button>
    <button id="btn-${sometimes() ? '7c6c' : '1f9c'}" onclick="result.textContent = 'Saved'">Place order</button>
    <p id="result"></p>`,
  '/offers': () => (sometimes() ? '<button>Try again</button>' : '<button id="coupon">Use coupon</button>'),
  '/banner': () => '<h1>Summer sale</h1>',
};

http.createServer((request, response) => {
  if (request.url === '/api/cart') return response.end('{"items": 3, "total": 12}');
  response.writeHead(pages[request.url] ? 200 : 404, { 'content-type': 'text/html' });
  response.end(`<!doctype html>${pages[request.url]?.() ?? ''}`);
}).listen(process.argv[2], '127.0.0.1');
