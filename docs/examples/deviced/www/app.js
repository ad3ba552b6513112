const element = id => document.getElementById(id);

async function call(method, path, body) {
  const response = await fetch(`/api/${path}`, { method, body });
  if (response.status === 401) location.assign('/');
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// Answers can overtake each other, so only the last one that was asked for is shown.
let refreshes = 0;
async function refresh() {
  const number = ++refreshes;
  const { name, brightness, firmware } = await (await call('GET', 'settings')).json();
  if (number !== refreshes) return;
  element('title').textContent = document.title = name;
  element('settings').elements.name.value = name;
  element('settings').elements.brightness.value = brightness;
  element('stored').textContent =
    firmware ? `${firmware.toLocaleString('en')} bytes are stored.` : 'None is stored.';
}

function showState(state) {
  element('state').textContent = element('state').className = state;
}

function watch() {
  const socket = new WebSocket(`${location.origin.replace('http', 'ws')}/api/live`);
  socket.onopen = () => refresh().then(() => showState('live'));
  socket.onmessage = refresh;
  socket.onclose = () => {
    showState('offline');
    // A refused WebSocket does not say why. The refresh finds out if the session has ended.
    setTimeout(() => refresh().then(watch, watch), 2000);
  };
}

function submitWith(form, encode) {
  form.onsubmit = async event => {
    event.preventDefault();
    const output = form.querySelector('output');
    output.value = 'Sending…';
    output.value = await call('PUT', form.id, encode(new FormData(form)))
      .then(() => 'Done.', error => error.message);
  };
}

submitWith(element('settings'), data => new URLSearchParams(data));
submitWith(element('firmware'), data => data);
element('logout').onclick = () => call('DELETE', 'session').then(() => location.assign('/'));
watch();
