// Usage: websocket_peer.js connect URL CACERT | serve [CERT KEY]
//
// Plays each scene on a connection of its own, to a peer that echoes. websocket_peer.py does the same.
const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { on, once } = require('node:events');
const { readFileSync } = require('node:fs');
const WebSocket = require('ws');

const LIMIT = 1 << 20;
const [role, ...words] = process.argv.slice(2);

// Each returns the close code that must come.
const scenes = [
  async function messages(socket, expect) {
    for (const size of [0, 1, 125, 126, 65535, 65536, LIMIT]) {
      for (const message of [randomBytes(size), 'x'.repeat(size % 4) + '😀'.repeat(size / 4)]) {
        socket.send(message);
        await expect(message);
      }
    }
    const text = Buffer.from('aé€😀');
    for (const byte of text) socket.send(Buffer.of(byte), { binary: false, fin: false });
    socket.ping('between fragments');
    assert.equal(String((await once(socket, 'pong'))[0]), 'between fragments');
    socket.send('');
    await expect(String(text));
    const burst = Array.from({ length: 300 }, (_, index) => randomBytes(index * 50));
    for (const message of burst) socket.send(message);
    for (const message of burst) await expect(message);
    socket.close(1000);
    return 1000;
  },
  function ownCode(socket) {
    socket.close(4321, 'é');
    return 4321;
  },
  function badText(socket) {
    socket.send(Buffer.of(0xed, 0xa0, 0x80), { binary: false });
    return 1007;
  },
  function tooLarge(socket) {
    socket.send(Buffer.alloc(LIMIT), { fin: false });
    socket.send(Buffer.alloc(1));
    return 1009;
  },
];

function askToClose(socket) {
  socket.send('close');
  return 4001;
}

async function play(scene, socket) {
  const messages = on(socket, 'message');
  const closed = once(socket, 'close');
  assert.equal(socket.protocol, 'echo');
  const code = await scene(socket, async message => {
    const [data, isBinary] = (await messages.next()).value;
    assert.equal(isBinary, typeof message !== 'string');
    assert.ok(data.equals(Buffer.from(message)), `a message of ${data.length} bytes differs`);
  });
  assert.equal((await closed)[0], code, scene.name);
}

async function connect(url, authority) {
  for (const scene of scenes) {
    const socket = new WebSocket(url, ['other', 'echo'], { ca: readFileSync(authority) });
    await once(socket, 'open');
    await play(scene, socket);
  }
}

async function serve(cert, key) {
  const server = cert
    ? require('node:https').createServer({ cert: readFileSync(cert), key: readFileSync(key) })
    : require('node:http').createServer();
  const sockets = on(new WebSocket.Server({
    server, handleProtocols: offered => offered.has('echo') && 'echo',
  }), 'connection');
  await once(server.listen(0, '127.0.0.1'), 'listening');
  console.log(`listening on 127.0.0.1:${server.address().port}`);
  for (const scene of [...scenes, askToClose]) await play(scene, (await sockets.next()).value[0]);
  server.close();
}

({ connect, serve })[role](...words).then(() => console.log('done'));
